"""From YAML files to frozen records that remember their lines."""
