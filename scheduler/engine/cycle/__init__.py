"""Running a profile's filters and scores for one pod, and the records of what they say."""
