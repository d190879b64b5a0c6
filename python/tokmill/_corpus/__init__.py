"""Opens files for the native reader, which unpacks and decodes them and finds their documents."""
