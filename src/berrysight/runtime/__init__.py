"""A model file and a picture in, detections out."""
