"""The only readers of spectra, tables and images."""
