"""What every long job shares: its folder, resuming, the estimate, progress, and the engine that runs its users."""
