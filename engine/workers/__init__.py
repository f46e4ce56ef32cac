"""The processes that build and run variants, so that a driver's crash or hang costs only them."""
