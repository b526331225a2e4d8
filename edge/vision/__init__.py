"""Finding the dish, image features, microscope fields and globules."""
