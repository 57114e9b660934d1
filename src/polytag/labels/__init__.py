"""Label names, label sets and the label tree. Nothing here knows about text."""
