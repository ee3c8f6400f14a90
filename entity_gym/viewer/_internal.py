"""What the rest of Entity Gym may use of `viewer`, beside its public names."""
