"""CTS (Bao et al., "Towards Controllable Time Series Generation"): editing in an autoencoder's latent space.

Section and lemma numbers in this package refer to that paper. `editor` and the modules that it imports do
not depend on the data being time series. Importing this package does not import torch.
"""
