"""One epoch loop, and the learners that it drives."""
