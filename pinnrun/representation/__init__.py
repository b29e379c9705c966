"""Networks, their inputs and their forward derivatives."""
