"""Tables, whatever file they come from: where the header is, and which columns are features."""
