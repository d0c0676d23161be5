"""Photos in, upright RGB arrays out; resizing them and drawing on them."""
