"""What every layer uses: errors, input checks, pytrees, text and safe writing."""
