"""Thin adapters for real memory libraries. Each reaches its model as any plugin can, through `tools.base_url`."""
