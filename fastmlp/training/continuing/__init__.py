"""What a text model remembers of its texts, and how ``partial_fit`` continues from that."""
