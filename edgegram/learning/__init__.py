"""From labelled rows to a tagger and classifiers. It knows nothing of decoding."""
