"""Gates: which sessions are worth storing?"""
