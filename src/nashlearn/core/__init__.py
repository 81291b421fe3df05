"""What every layer uses: errors, input checks, pytrees, tracing and safe writing."""
