"""One run on many machines. They share no files: a shard brings its own, and takes its results back."""
