"""From records to every decision about the generated code."""
