"""The audit's check of how scores vary between runs, and what the gate can then detect."""
