"""`Adapted`: BGe on columns as one table asks for them to be read, with the further terms that it asks for.

`readings` turns the recorded cells into those that are modelled, `terms` makes the further columns, and `rows` imputes
what is unknown. `inference/adaptation` chooses the settings.
"""
