"""The built-in reconcilers. They use only the public API of snapctl."""
