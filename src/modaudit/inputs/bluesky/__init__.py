"""Posts and labels from Bluesky. It needs the optional `atproto` SDK; see docs/data.md."""
