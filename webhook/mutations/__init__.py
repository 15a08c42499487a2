"""One module a concern, each with one entry point, `apply(pod, plan)`; and the helpers that they share.

A mutation that settles something which later ones need returns the plan with that added.
"""
