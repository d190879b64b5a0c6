"""What programs written for tiktoken need of `Encoding`, and a plain one does not pay for."""
