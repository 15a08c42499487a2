"""`make bench`: raypolicy beside OPA and MutatingAdmissionPolicy, in one run."""
