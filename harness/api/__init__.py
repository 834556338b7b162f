"""The Python interface. `harness` exports its calls."""
