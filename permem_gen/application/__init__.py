"""The selective memory and the online gate, for use inside an application. Nothing here calls a language model."""
