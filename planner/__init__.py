"""The core: what differs, in which order it changes, and how a plan is carried out. It talks to no one directly."""
