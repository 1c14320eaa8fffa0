"""One episode store, the sources that fill it, and the samplers that read it."""
