"""The test harness: a scripted provider, the gateway as a subprocess, and clients built on the stock SDKs."""
