"""Interactive Memory Learning (arXiv 2609.17088): a Planner that saves turns and a Trigger that recalls them."""
