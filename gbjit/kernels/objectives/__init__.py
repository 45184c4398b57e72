"""What a round makes of scores: gradients, samples and quantized gradients."""
