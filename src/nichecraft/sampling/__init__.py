"""What presences are compared with: the calibration area, background and sampling effort."""
