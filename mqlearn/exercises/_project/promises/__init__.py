"""What each stage promises, as small scenes. The simplest scene of a stage comes first."""
