"""The sections that suit every method. A method's own are in its folder."""
