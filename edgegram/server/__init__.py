"""`edgegram serve`: OpenAI's HTTP API in front of the one decode loop."""
