# Local polynomial patches alone, with no network.
name: patches
