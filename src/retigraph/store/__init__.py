"""The graph in Neo4j. Only database.py talks to the driver."""
