"""The two-stream fusion network, which classifies clips from appearance and optical flow."""
