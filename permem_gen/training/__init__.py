"""The trainable methods, and the job that trains them."""
