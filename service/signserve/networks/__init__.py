"""The torch modules.

Every `__init__` in this package stays empty, so that naming a module in a `ModuleSpec` imports no torch.
"""
