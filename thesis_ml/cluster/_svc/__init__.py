"""Support vector clustering: Sun (2012), Section 3.2.1."""
