"""What a network can be trained to do, one task a file."""
