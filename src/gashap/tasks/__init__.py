"""What a network predicts. A task owns its loss, scores, null test and attribution target."""
