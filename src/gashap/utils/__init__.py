"""Progress logging, random state, and facts about the machine and the installation."""
