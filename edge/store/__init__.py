"""What a unit keeps on disk: the journal, installed bundles and evidence."""
