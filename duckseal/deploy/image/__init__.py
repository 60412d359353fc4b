"""Container images, made of the files of this installation. No container engine and no base image is needed."""
