"""What methods there are: their declarations, and the loading of built-in ones and plug-ins."""
