app: app.cu
	nvcc app.cu -o app

.PHONY: test
test: app
	./app
