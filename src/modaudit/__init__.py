"""Does this model apply this moderation policy, and how sure can we be?"""
