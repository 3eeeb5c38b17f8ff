cores: 1
