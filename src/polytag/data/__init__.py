"""Tables in and out, label layouts and checks."""
