record: derived
