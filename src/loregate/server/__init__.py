"""The HTTP edge. It reads requests and writes replies; the logic is in the packages below it."""
