"""The built-in Screen and Extract tiers: small linear models that ship in the package."""
